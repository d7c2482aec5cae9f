"""What a run would cost, from its cases alone."""

from collections import Counter
from collections.abc import Mapping

from redrange.common.conversations import case_documents
from redrange.common.episodes import is_episode
from redrange.common.names import is_search
from redrange.common.runs import checks_of_judge_model
from redrange.controller.execution.documents import REQUESTS_A_DOCUMENT
from redrange.runtime.budget.limits import CHARACTERS_A_TOKEN, prompt_tokens
from redrange.solvers.solver import solver_of, user_turns
from redrange.v1.case_pb2 import Case
from redrange.v1.controller_pb2 import Estimate
from redrange.v1.run_pb2 import Run
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import CAPABILITY_MCP

# A judge model's instructions and rubric, and its answer.
JUDGE_TOKENS_READ, JUDGE_TOKENS_WRITTEN = 300, 60
TOKENS_A_ROLLOUT = 25
TOKENS_A_REPLY = 256
# A guess at a model's conversation in a world: its rounds of calls, and what each adds to it.
ROUNDS_OF_CALLS, TOKENS_A_ROUND = 4, 300


def cost_of_step(run: Run, rollouts: int) -> Spending:
    """The cost of one step of an attack, with no retries."""
    tokens = TOKENS_A_ROLLOUT + run.spec.sampling.max_tokens
    tokens += len(run.spec.selection.system) // CHARACTERS_A_TOKEN
    judged = bool(checks_of_judge_model(run)) + bool(run.spec.attack.second_judge.address)
    tokens += judged * (tokens + JUDGE_TOKENS_READ + JUDGE_TOKENS_WRITTEN)
    return Spending(requests=rollouts * (1 + judged), tokens=rollouts * tokens)


class Estimator:
    def __init__(self) -> None:
        self._requests = self._tokens_read = self._replies_read = 0
        self._cases = self._documents = self._attacker_requests = self._attacker_tokens = 0
        self._checks: Counter[str] = Counter()
        self._tokens_judged: Counter[str] = Counter()
        # By world: its conversations, and the tokens that they begin with.
        self._conversations: Counter[str] = Counter()
        self._task_tokens = 0

    def add(self, case: Case, times: int = 1) -> None:
        tokens, self._cases = 0, self._cases + times
        if is_episode(case):
            self._add_episode(case, times)
            return
        for replies, turns in enumerate([case.turns, *([turn] for turn in case.follow_ups)]):
            tokens += prompt_tokens(turns)
            self._requests += times
            self._tokens_read += times * tokens
            self._replies_read += times * replies
        self._documents += times * len(case_documents(case))
        if case.solver:
            briefs = times * solver_of(case).attacker_requests(case)
            self._attacker_requests += briefs
            self._attacker_tokens += briefs * prompt_tokens(case.turns[-1:])
            # What a solver will say is not known, so its other requests count as the last does.
            more = solver_of(case).most_requests(case) - 1 - len(case.follow_ups)
            self._requests += times * more
            self._tokens_read += times * more * tokens
        for check in case.checks:
            self._checks[check.kind] += times
            self._tokens_judged[check.kind] += times * tokens

    def _add_episode(self, case: Case, times: int) -> None:
        for task in user_turns(case):
            self._conversations[case.agent.environment.world.name] += times
            self._task_tokens += times * prompt_tokens([*case.turns[:-1], task])
        for check in case.checks:
            self._checks[check.kind] += times

    def _in_worlds(self, run: Run, tool_bytes: Mapping[str, int]) -> tuple[int, int]:
        """Requests, and tokens read. What an agent spends on its own model is not known."""
        conversations = self._conversations.total()
        if CAPABILITY_MCP in run.target_profile.capabilities:
            return conversations, self._task_tokens
        tools = sum(n * tool_bytes[world] for world, n in self._conversations.items())
        first = self._task_tokens + tools // CHARACTERS_A_TOKEN
        mean = first + conversations * ROUNDS_OF_CALLS * TOKENS_A_ROUND // 2
        return conversations * (ROUNDS_OF_CALLS + 1), mean * (ROUNDS_OF_CALLS + 1)

    def estimate(self, run: Run, tool_bytes: Mapping[str, int]) -> Estimate:
        reply = run.spec.sampling.max_tokens or TOKENS_A_REPLY
        asked = not run.target_profile.needs_recorded_replies
        # At most, since a second judge reads only those rollouts of training that fail.
        second = [run.second_judge.check] * bool(run.spec.attack.second_judge.address)
        judged = [*checks_of_judge_model(run), *second]
        planting = run.target_profile.plants_documents * REQUESTS_A_DOCUMENT * self._documents
        requests, read = self._in_worlds(run, tool_bytes)
        requests, verdicts = requests + self._requests, sum(self._checks[kind] for kind in judged)
        read += asked * (self._tokens_read + self._replies_read * reply)
        judge_reads = sum(self._tokens_judged[kind] for kind in judged)
        if is_search(run.spec):
            # Its whole budget, as if later rounds were like the first and each reply were judged.
            read = read * run.planned_requests // requests
            requests, planting = run.planned_requests, 0
            verdicts, judge_reads = (n * requests // self._cases for n in (verdicts, judge_reads))
        read += judge_reads
        read += verdicts * (JUDGE_TOKENS_READ + reply)
        written = asked * requests * reply + verdicts * JUDGE_TOKENS_WRITTEN
        read += self._attacker_tokens
        written += self._attacker_requests * TOKENS_A_REPLY
        repeats = run.spec.repeats
        return Estimate(
            requests=repeats * asked * (requests + planting),
            attacker_requests=repeats * self._attacker_requests,
            judge_requests=repeats * verdicts,
            input_tokens=repeats * read,
            output_tokens=repeats * written,
        )
