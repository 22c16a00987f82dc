"""The wire formats, generated from the protos by generate.sh."""
