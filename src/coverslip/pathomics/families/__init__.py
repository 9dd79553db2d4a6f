"""One module per feature family. `coverslip.pathomics.catalogue` lists them."""
