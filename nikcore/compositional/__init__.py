"""The dual view: skeletons, their kernels and their random realizations."""
