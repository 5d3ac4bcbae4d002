"""What each release offered and stored, held against today's binary. See README.md."""
