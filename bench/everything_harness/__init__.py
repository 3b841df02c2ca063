"""What the cases of bench/everything are declared with, and what runs them."""
