"""The site-of-origin paper's network on patches."""
