"""ApplicationSets: generators give rows of parameters, and each row fills the template of one Application."""
