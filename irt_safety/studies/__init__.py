"""The statistics of MSQAD and INCLUDE, which compare languages without the model."""
