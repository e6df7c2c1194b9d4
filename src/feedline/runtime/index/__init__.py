"""Random access: an indexed plan as one pure function from positions to rows."""
