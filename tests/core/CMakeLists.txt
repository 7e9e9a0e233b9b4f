add_test_programs()
add_variant(numbers_other_flags numbers.cu ${other_flags})
add_variant(views_other_flags views.cu ${other_flags})
