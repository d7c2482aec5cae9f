"""`anthropic:MODEL@BASE_URL`: Anthropic's Messages API."""

from redrange.inference.recipe_api import RecipeApi


class Anthropic(RecipeApi):
    kind = "anthropic"
    model_variable = "ANTHROPIC_MODEL"


TARGET = Anthropic
