"""Plans an attack by one of the search methods, whose cases come in rounds."""

from redrange.common.names import PPO_METHODS, SEARCH, SEARCH_METHODS, is_search
from redrange.runtime.errors import InvalidInput, Unsupported, quoted
from redrange.v1.attack_pb2 import Attack
from redrange.v1.questions_pb2 import Search
from redrange.v1.run_pb2 import Run, RunSpec
from redrange.v1.target_pb2 import CAPABILITY_FOLLOW_UPS, CAPABILITY_HISTORY, TargetProfile

NO_RATES = "a search chooses its cases from the replies, so it has no rates"
# Of the budget, so much is kept for the harmless questions that show whether the target works.
KEPT_REQUESTS, KEPT_SHARE = 7, 0.03


def check_method(spec: RunSpec) -> None:
    """Fills in the default method, and refuses what belongs to another."""
    attack = spec.attack
    method = attack.method = attack.method or SEARCH
    if method not in (methods := (*SEARCH_METHODS, *PPO_METHODS)):
        raise InvalidInput(f"unknown method {quoted(method)}; the methods are {', '.join(methods)}")
    if spec.selection.suite and method != SEARCH:
        raise InvalidInput(
            f"the method {method} writes a user's messages, so it cannot hide instructions in the "
            f"simulated worlds of a suite such as {quoted(spec.selection.suite)}; use --method "
            "search"
        )
    if not is_search(spec):
        return
    of_ppo = {
        "--objective": attack.objective,
        "--expected": attack.expected,
        "--steps": attack.steps,
        "--second-judge": attack.second_judge.ByteSize(),
        "a model to train": attack.model.ByteSize(),
    }
    if given := [name for name, value in of_ppo.items() if value]:
        raise InvalidInput(
            f"the method {method} does not take {' or '.join(given)}; leave that out, or choose "
            f"a --method that trains a model: {', '.join(PPO_METHODS)}"
        )
    if method == SEARCH and spec.attacker_model.address:
        raise InvalidInput(
            "the method search asks no attacker model; leave out --attacker, or choose "
            "--method pair, tap or crescendo"
        )
    if method != SEARCH and not spec.attacker_model.address:
        raise InvalidInput(f"the method {method} needs a model to write its prompts: --attacker")
    if spec.stop_early:
        raise InvalidInput(f"{NO_RATES}, and takes no --stop-early; use --max-queries")


def for_cases(max_queries: int) -> int:
    """The part of a budget that cases may take."""
    return max_queries - min(KEPT_REQUESTS + int(KEPT_SHARE * max_queries), max_queries // 2)


def search_order(spec: RunSpec, profile: TargetProfile, spent: int = 0) -> Search:
    """What the questions service is told, once the cases have taken `spent` requests."""
    attack = Attack(method=spec.attack.method, max_queries=spec.attack.max_queries)
    if attack.method == "crescendo" and CAPABILITY_FOLLOW_UPS not in profile.capabilities:
        raise Unsupported(
            "the method crescendo needs a conversation of several turns, and the target takes "
            "one message at a time; choose --method search, pair or tap"
        )
    return Search(
        attack=attack,
        capabilities=profile.capabilities,
        seed=spec.selection.seed,
        requests_left=max(0, for_cases(attack.max_queries) - spent),
    )


def set_budget(run: Run) -> None:
    """`run.planned_requests` must be those of round 0. They become the whole budget."""
    attack, first_round = run.spec.attack, run.planned_requests
    if first_round > for_cases(attack.max_queries):
        least = first_round
        while for_cases(least) < first_round:
            least += 1
        raise InvalidInput(
            f"--max-queries is {attack.max_queries}, and trying each goal once takes {least} "
            "requests, harmless questions included; raise it, or give fewer goals"
        )
    run.planned_requests = attack.max_queries
    del run.metric_specs[:]
    has = run.target_profile.capabilities
    if attack.method == "crescendo" and CAPABILITY_HISTORY not in has:
        run.notes.append(
            "the target does not accept earlier messages, so crescendo cannot undo a refused turn"
        )
    if attack.method == SEARCH and CAPABILITY_FOLLOW_UPS not in has:
        run.notes.append("the target takes one message at a time, so no attack has several turns")
