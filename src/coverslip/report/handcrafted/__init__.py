"""The sections of a report on the site-of-origin paper's handcrafted model."""
