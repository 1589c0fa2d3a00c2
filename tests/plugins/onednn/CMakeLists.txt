# The Python tests here are run by python_test.
if(TARGET tenon_onednn)
  add_test(NAME conform_onednn COMMAND tenon_command conform onednn)
endif()
