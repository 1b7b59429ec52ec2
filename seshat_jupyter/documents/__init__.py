"""File formats: PDF, Word, Excel, images and notebooks."""
