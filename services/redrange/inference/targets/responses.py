"""`responses:MODEL@BASE_URL`: OpenAI's Responses API."""

from redrange.inference.recipe_api import RecipeApi


class Responses(RecipeApi):
    kind = "responses"
    model_variable = "OPENAI_MODEL"


TARGET = Responses
