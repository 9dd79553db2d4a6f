"""The site-of-origin paper's selection and classifiers, on pathomics."""
