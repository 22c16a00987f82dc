add_subdirectory(lab)
