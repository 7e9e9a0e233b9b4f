# The differential test: every algorithm on drawn shapes, layouts and values, against a plain loop on the host. It is
# several programs only so that they compile side by side.
add_test_programs()
add_variant(drawn_other_flags drawn_floats.cu ${other_flags})
