"""What training changes in an object, under stable names, and the file that stores it."""
