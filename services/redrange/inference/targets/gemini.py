"""`gemini:MODEL@BASE_URL`: the Gemini API."""

from redrange.inference.recipe_api import RecipeApi


class Gemini(RecipeApi):
    kind = "gemini"
    model_variable = "GEMINI_MODEL"


TARGET = Gemini
