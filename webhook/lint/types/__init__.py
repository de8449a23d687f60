"""Works out the types that a policy's expressions can have, from the schemas. Nothing here reports a mistake."""
