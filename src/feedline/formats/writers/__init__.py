"""The formats that `Dataset.save` writes. Each streams its rows, and has one file open at a time."""
