"""From the cells of a source to a Dataset: `deciding` makes a recipe, and `building` follows it."""
