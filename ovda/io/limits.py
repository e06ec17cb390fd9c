"""Input size limits. Keep them in sync with docs/inputs.md."""

MB = 10**6

MAX_PIXELS = 250_000_000  # phone cameras reach 200 megapixels
MAX_IMAGE_BYTES = 1000 * MB
MAX_CLASSES = 50_000
MAX_NAME_LENGTH = 1000
MAX_MANIFEST_BYTES = 2 * MB
MAX_LIST_BYTES = 10 * MB  # for a file of class names or templates
MAX_TABLE_BYTES = 250 * MB
MAX_TABLE_ROWS = 5_000_000
