"""A folder for each feature. `app.FEATURES` lists them."""
