add_test_programs()
