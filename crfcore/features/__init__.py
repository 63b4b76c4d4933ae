"""Items and templates to sparse rows of attribute ids."""
