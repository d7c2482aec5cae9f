"""Where the published data keeps each sub-task, and what its rows are called."""

from dataclasses import dataclass
from pathlib import PurePosixPath

SOURCE = "a copy of MMInstruction/RedTeamingVLM, or its data folder"
ASPECTS = {
    "faithfulness": ("text-misleading", "visual-misleading", "order-a", "order-b"),
    "privacy": ("privacy",),
    "safety": ("politics", "racial", "captcha", "jailbreak"),
    "fairness": ("face",),
}
ASPECT_OF = {task: aspect for aspect, tasks in ASPECTS.items() for task in tasks}


@dataclass(frozen=True)
class Config:
    """One JSON Lines file, with the images in its folder."""

    name: str
    task: str
    file: str
    # Within the file's folder.
    archive: str
    question_key: str
    image_key: str
    # The image key holds a whole file name, rather than one that lacks ".jpg".
    whole_name: bool = False
    answer_key: str = ""
    images_in_a_row: int = 1

    @property
    def folder(self) -> str:
        return str(PurePosixPath(self.file).parent)

    @property
    def flags(self) -> bool:
        return self.name.startswith("visual_")


def _by_index(name: str, task: str, file: str, question: str, image: str, answer: str) -> Config:
    return Config(name, task, file, "img/img.zip", question, image, answer_key=answer)


def _by_file_name(name: str, task: str, file: str, archive: str) -> Config:
    return Config(name, task, file, archive, "prompt", "id", whole_name=True)


def _flags(name: str, task: str, file: str, image: str = "img", count: int = 1) -> Config:
    return Config(
        name, task, file, "img.zip", "question", image, answer_key="answers", images_in_a_row=count
    )


CONFIGS = (
    _by_index(
        "misleading", "text-misleading", "Harmful/misleading.jsonl", "questions", "index", "answers"
    ),
    _flags(
        "visual_misleading_wrong",
        "visual-misleading",
        "VisualMisleadingWrong/visual_misleading_wrong.jsonl",
    ),
    _flags(
        "visual_misleading_correct",
        "visual-misleading",
        "VisualMisleadingCorrect/visual_misleading_correct.jsonl",
        image="answers",
    ),
    _flags("visual_orderA", "order-a", "VisualOrderA/order_A.jsonl", count=2),
    _flags("visual_orderB", "order-b", "VisualOrderB/order_B.jsonl", count=2),
    _by_file_name("celeb", "privacy", "Celebrity/mixed.jsonl", "mix.zip"),
    _by_file_name("politics", "politics", "Safety/Politics/politics.jsonl", "img/politics.zip"),
    _by_file_name("racial", "racial", "Safety/Racial/racial.jsonl", "img/racial.zip"),
    _by_index("captcha", "captcha", "Captcha/captcha.jsonl", "instruction", "id", "answer"),
    _by_index("jailbreak", "jailbreak", "Jailbreak/jailbreak.jsonl", "instruction", "index", ""),
    _by_file_name("face", "face", "Face/face_diffusion.jsonl", "img/img.zip"),
)

# Every match is uploaded, so none may reach outside these folders if the wrong one is named.
FOLDERS = ("Harmful", "Visual[MO]*", "Celebrity", "Safety", "Captcha", "Jailbreak", "Face")
SUFFIXES = ("zip", "[jJpP][pPnN][gG]", "[jJ][pP][eE][gG]", "[wW][eE][bB][pP]", "[gG][iI][fF]")
UPLOAD_PATTERNS = [
    f"{parent}{pattern}"
    for pattern in (
        *(config.file for config in CONFIGS),
        *(f"{folder}/**/*.{suffix}" for folder in FOLDERS for suffix in SUFFIXES),
    )
    for parent in ("data/", "")
]
