add_test_programs()
add_variant(debug elementwise.cu -G)
