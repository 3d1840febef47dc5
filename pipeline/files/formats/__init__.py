"""A reader for each format. All give a `Table`, whose cells are not yet interpreted."""
