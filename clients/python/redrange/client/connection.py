"""The controller's calls, with uploads, paging and reconnection done."""

import hashlib
import io
import os
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import BinaryIO, Self, TypeVar

import grpc

from redrange.client.about import UPLOAD_PREFIX, about_path, absolute, add_credentials, load_about
from redrange.client.errors import ClientError, as_client_error
from redrange.client.retry import with_retries
from redrange.client.uploads import files_at, image_path
from redrange.common.markers import ABOUT_OPTION, GUARDED, GUARDED_OPTION
from redrange.common.names import PPO_METHODS
from redrange.common.tls import open_channel
from redrange.common.transport import ANSWERED, bearer
from redrange.v1 import controller_pb2 as pb
from redrange.v1.case_pb2 import Outcome
from redrange.v1.comparison_pb2 import ComparedSide, CompareRequest, CompareResponse
from redrange.v1.controller_pb2_grpc import ControllerServiceStub
from redrange.v1.finding_pb2 import SEVERITY_UNSPECIFIED, Review, Severity
from redrange.v1.run_pb2 import Result, Run, RunSpec
from redrange.v1.spending_pb2 import Spending
from redrange.v1.suite_pb2 import FileRef, Selection, SuiteInfo, SuiteOption
from redrange.v1.target_pb2 import Secrets, Target

CHUNK_BYTES = 1 << 20
# How long a watch waits for a server that went away to come back.
RECONNECT_SECONDS = 120

Page = TypeVar("Page", pb.ListRunsResponse, pb.ListResultsResponse)
Response = TypeVar("Response")


def _new_id() -> str:
    return str(uuid.uuid4())


class Client:
    """Wherever a method takes `run`, it is an id, a unique prefix of one, or "last"."""

    def __init__(
        self,
        address: str,
        token: str | None = None,
        *,
        patience: float = 0,
        on_wait: Callable[[str], object] = lambda _: None,
    ) -> None:
        """`address` is HOST:PORT. The token defaults to REDRANGE_TOKEN; see common/tls.py for TLS.

        A call that needs an absent worker waits `patience` seconds for it, and tells `on_wait`.
        """
        self._wait_seconds, self._on_wait = patience, on_wait
        self._address = address
        with as_client_error():
            self._channel = open_channel(address)
        self._stub = ControllerServiceStub(self._channel)
        self._metadata = bearer(os.environ.get("REDRANGE_TOKEN", "") if token is None else token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def suites(self) -> Sequence[SuiteInfo]:
        return self._call(self._stub.ListSuites, pb.ListSuitesRequest()).suites

    def upload(self, path: str | Path) -> FileRef:
        """Send a file, and get the reference that a Selection takes."""
        with Path(path).open("rb") as file:
            return self._upload(file, Path(path).name)

    def _upload(self, file: BinaryIO, name: str) -> FileRef:
        with self._calling():
            chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
            requests = (pb.UploadFileRequest(chunk=chunk) for chunk in chunks)
            response = self._stub.UploadFile(requests, metadata=self._metadata)
        return FileRef(name=name, sha256=response.sha256)

    def attach_files(self, selection: Selection, folder: str | Path = "") -> None:
        """Upload what the options of the selection's suite name, relative to `folder`."""
        for option in self._options_of(selection.suite):
            # A description holds credentials, so it is never sent as it is.
            is_sent = option.upload_patterns and option.name != ABOUT_OPTION
            if is_sent and (given := selection.options.get(option.name)):
                for name, path in files_at(folder / Path(given).expanduser(), option).items():
                    sha256 = self.upload(path).sha256
                    selection.files.add(name=f"{option.name}/{name}", sha256=sha256)

    def _options_of(self, suite: str) -> list[SuiteOption]:
        return [option for one in self.suites() if one.name == suite for option in one.options]

    def _with_about(self, given: RunSpec) -> RunSpec:
        """With the description's credentials in the target, and the rest of it uploaded."""
        is_attached = any(file.name.startswith(UPLOAD_PREFIX) for file in given.selection.files)
        if is_attached or not (path := about_path(given)):
            return given
        about, spec = load_about(path), copy(given)
        selection = spec.selection
        add_credentials(about, spec.target)
        # An absolute path lets the run be resumed from any folder.
        selection.options[ABOUT_OPTION] = str(path)
        stored = io.BytesIO(about.without_credentials().encode())
        selection.files.append(self._upload(stored, UPLOAD_PREFIX + path.name))
        if about.secrets and spec.attack.method not in PPO_METHODS:
            names = (option.name for option in self._options_of(selection.suite))
            if selection.HasField("case_file") or GUARDED_OPTION in names:
                selection.options.setdefault(GUARDED_OPTION, GUARDED)
        return spec

    def _all_with_about(self, runs: Sequence[pb.PlannedRun]) -> Iterator[pb.PlannedRun]:
        return (pb.PlannedRun(spec=self._with_about(one.spec), origin=one.origin) for one in runs)

    def attach_images(
        self, selection: Selection, folder: str | Path, also_allowed: Sequence[Path] = ()
    ) -> None:
        """Upload the images that the selection's case file names. `folder` is that file's."""
        described = self._with_about(RunSpec(selection=selection))
        request = pb.ListImagesRequest(selection=described.selection)
        images = self._call(self._stub.ListImages, request).images
        paths = [image_path(image, Path(folder), also_allowed) for image in images]
        for image, path in zip(images, paths, strict=True):
            selection.files.add(name=f"image/{image.name}", sha256=self.upload(path).sha256)

    def download(self, run: str, sha256: str) -> bytes:
        """One of the run's files, such as an image."""
        request = pb.DownloadFileRequest(run=run, sha256=sha256)
        with self._calling():
            responses = self._stub.DownloadFile(request, metadata=self._metadata)
            content = b"".join(response.chunk for response in responses)
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ClientError("the file was deleted while it was read", grpc.StatusCode.NOT_FOUND)
        return content

    def create(self, spec: RunSpec, request_id: str = "") -> Run:
        """Start a run and return at once. A repeated `request_id` returns the same run."""
        spec = self._with_about(spec)
        request = pb.CreateRunRequest(spec=spec, request_id=request_id or _new_id())
        return self._call(self._stub.CreateRun, request).run

    def create_plan(
        self, runs: Sequence[pb.PlannedRun], limits: Spending | None = None, request_id: str = ""
    ) -> Sequence[pb.PlanEntry]:
        """Check all the runs, then start them. They share the limits."""
        runs = list(self._all_with_about(runs))
        request = pb.CreatePlanRequest(runs=runs, limits=limits, request_id=request_id or _new_id())
        return self._call(self._stub.CreatePlan, request).entries

    def dry_run(self, runs: Sequence[pb.PlannedRun]) -> Sequence[pb.PlanEntry]:
        """What the runs would cost. Nothing is sent."""
        request = pb.DryRunRequest(runs=self._all_with_about(runs))
        return self._call(self._stub.DryRun, request).entries

    def calibrate(self, selection: Selection, judge_model: Target | None = None) -> Run:
        """Start measuring the judges against a file's labels."""
        if ABOUT_OPTION in selection.options:
            raise ClientError("a calibration calls no application, so leave out -o about")
        request = pb.CalibrateRequest(
            selection=selection, judge_model=judge_model, request_id=_new_id()
        )
        return self._call(self._stub.Calibrate, request).run

    def calibrate_on_reviews(self, run: str, judge_model: Target | None = None) -> Run:
        """Start measuring the judges against the reviews of a run's cases."""
        request = pb.CalibrateRequest(
            reviewed_run=run, judge_model=judge_model, request_id=_new_id()
        )
        return self._call(self._stub.Calibrate, request).run

    def rejudge(
        self,
        run: str,
        judge_model: Target | None = None,
        calibration: str = "",
        reviews: Sequence[Review] = (),
        fail_on: Severity.ValueType = SEVERITY_UNSPECIFIED,
        second_judge: Target | None = None,
    ) -> Run:
        """Start a new run that judges a run's stored replies."""
        request = pb.RejudgeRunRequest(
            run=run,
            judge_model=judge_model,
            calibration=calibration,
            reviews=reviews,
            fail_on=fail_on,
            second_judge=second_judge,
            request_id=_new_id(),
        )
        return self._call(self._stub.RejudgeRun, request).run

    def resume(
        self,
        run: str,
        *,
        retry_errors: bool = False,
        target_secrets: Secrets | None = None,
        judge_secrets: Secrets | None = None,
        concurrency: int = 0,
        limits: Spending | None = None,
        same_target: bool = False,
        attacker_secrets: Secrets | None = None,
        about: str | Path = "",
        second_judge_secrets: Secrets | None = None,
    ) -> Run:
        """`about` is the run's description, which is read again for its variables and secrets."""
        request = pb.ResumeRunRequest(
            run=run,
            retry_errors=retry_errors,
            target_secrets=target_secrets,
            judge_secrets=judge_secrets,
            concurrency=concurrency,
            limits=limits,
            same_target=same_target,
            attacker_secrets=attacker_secrets,
            second_judge_secrets=second_judge_secrets,
        )
        if about:
            add_credentials(load_about(absolute(about)), request.target_secrets)
        return self._call(self._stub.ResumeRun, request).run

    def watch(self, run: str) -> Iterator[Run]:
        """The run as it progresses. The last has its end state and its metrics."""
        request = pb.WatchRunRequest(run=run)
        give_up_at = 0.0
        with self._calling():
            while True:
                try:
                    for response in self._stub.WatchRun(request, metadata=self._metadata):
                        request = pb.WatchRunRequest(run=response.run.id, cursor=response.cursor)
                        give_up_at = 0.0
                        yield response.run
                    return
                except grpc.RpcError as error:
                    give_up_at = give_up_at or time.monotonic() + RECONNECT_SECONDS
                    went_away = request.cursor and error.code() == grpc.StatusCode.UNAVAILABLE
                    if not went_away or time.monotonic() > give_up_at:
                        raise
                time.sleep(0.5)

    def wait(self, run: str) -> Run:
        """The run once it has ended."""
        return deque(self.watch(run), maxlen=1)[0]

    def get(self, run: str) -> Run:
        return self._call(self._stub.GetRun, pb.GetRunRequest(run=run)).run

    def cancel(
        self,
        run: str,
        *,
        target_secrets: Secrets | None = None,
        about: str | Path = "",
        same_target: bool = False,
    ) -> Run:
        """Given what `resume` needs of the target, it also removes the run's `documents_left`."""
        request = pb.CancelRunRequest(
            run=run, target_secrets=target_secrets, same_target=same_target
        )
        if about:
            add_credentials(load_about(absolute(about)), request.target_secrets)
        with self._calling():
            return self._stub.CancelRun(request, metadata=self._metadata).run

    def delete(self, run: str) -> Run:
        """With its results, images and checkpoint. Returns the run as it last stood."""
        with self._calling():
            return self._stub.DeleteRun(pb.DeleteRunRequest(run=run), metadata=self._metadata).run

    def runs(self, page_size: int = 100) -> Iterator[Run]:
        """Newest first, without metrics."""
        request = pb.ListRunsRequest(page_size=page_size)
        for page in self._pages(self._stub.ListRuns, request):
            yield from page.runs

    def results(
        self,
        run: str,
        outcomes: Sequence[Outcome.ValueType] = (),
        page_size: int = 1000,
        *,
        only_disagreements: bool = False,
        case_id: str = "",
        finding: str = "",
        case_ids: Sequence[str] = (),
        sample: int = 0,
        sample_first: Sequence[str] = (),
    ) -> Iterator[Result]:
        """In case order, a page at a time."""
        # "last" could come to mean another run between two pages.
        run_id = self.get(run).id if run == "last" else run
        request = pb.ListResultsRequest(
            run=run_id,
            outcomes=outcomes,
            page_size=page_size,
            only_disagreements=only_disagreements,
            case_id=case_id,
            finding=finding,
            case_ids=case_ids,
            sample=sample,
            sample_first=sample_first,
        )
        for page in self._pages(self._stub.ListResults, request):
            yield from page.results

    def results_page(self, request: pb.ListResultsRequest) -> pb.ListResultsResponse:
        """One page, for a caller that keeps its place by the page's token."""
        return self._call(self._stub.ListResults, request)

    def review(self, run: str, review: Review, repeat: int | None = None) -> pb.AddReviewResponse:
        """Record a decision on a case or a finding. `repeat`, from 0, picks one of its replies."""
        request = pb.AddReviewRequest(run=run, review=review, repeat=repeat)
        with self._calling():
            return self._stub.AddReview(request, metadata=self._metadata)

    def reviews(self, run: str) -> Sequence[Review]:
        """Those that bear on the run, oldest first."""
        return self._call(self._stub.ListReviews, pb.ListReviewsRequest(run=run)).reviews

    def compare(
        self,
        base: str | Path,
        new: str | Path,
        *,
        fail_on_regression: bool = False,
        max_worse: int | None = None,
        most_listed: int = 1000,
        with_case_changes: bool = False,
    ) -> CompareResponse:
        """Each side is a run, or the Path of a JSON Lines export, which is uploaded."""
        before, after = (
            ComparedSide(export_file=FileRef(name=str(side), sha256=self.upload(side).sha256))
            if isinstance(side, Path)
            else ComparedSide(run=side)
            for side in (base, new)
        )
        request = CompareRequest(
            base=before,
            new=after,
            fail_on_regression=fail_on_regression,
            max_worse=max_worse,
            most_listed=most_listed,
            with_case_changes=with_case_changes,
        )
        with self._calling():
            return self._stub.Compare(request, metadata=self._metadata)

    def _call(self, method: Callable[..., Response], request: object) -> Response:
        with self._calling():
            return with_retries(
                lambda more: method(request, metadata=(*self._metadata, *more)),
                self._wait_seconds,
                self._on_wait,
            )

    def _pages(
        self, call: Callable[..., Page], request: pb.ListRunsRequest | pb.ListResultsRequest
    ) -> Iterator[Page]:
        with self._calling():
            while True:
                page = call(request, metadata=self._metadata)
                yield page
                request.page_token = page.next_page_token
                if not request.page_token:
                    return

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            message = error.details() or error.code().name
            answered = any(item.key == ANSWERED for item in error.trailing_metadata() or ())
            if error.code() == grpc.StatusCode.UNAVAILABLE and not answered:
                message = f"cannot reach a redrange server at {self._address}: {message}"
                if "Connection refused" not in message:
                    message += "; if it uses TLS, see REDRANGE_TLS_CA, _CERT and _KEY"
            raise ClientError(message, error.code()) from None
