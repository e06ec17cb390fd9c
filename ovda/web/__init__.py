"""The browser front end that the review app and the offline report share, and the data that it shows."""
