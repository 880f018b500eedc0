"""The experiments of Guo and Gomes (IJCAI 2009)."""
