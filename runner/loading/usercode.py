"""A user's own function, named as `module:attribute`, for targets and checks alike."""

import asyncio
import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from runner.core.errors import EvalError, Fault
from runner.core.text import clip, suggest

Function = Callable[..., Any]
EXPECTED_ROWS = "expected_rows"  # a check that has this parameter is given the case's rows

_importing = threading.RLock()
_imported: dict[str, tuple[Path, int]] = {}  # each module of a user's: its folder and the time of its file
_folders: set[str] = set()  # those that we have put on sys.path
_loaded: set[str] = set()  # every module that our imports brought in


def find(name: str, folder: Path, parameters: tuple[str, ...] = ("case", "reply")) -> Function:
    """Import it, from the config's folder first. This blocks, and raises `EvalError`."""
    found = _attribute(name, folder)
    if not callable(found) or _mismatch(found, parameters):
        raise EvalError(f'"{name}" should be a function that takes ({", ".join(parameters)})')
    return found


def find_check(name: str, folder: Path, keywords: Collection[str]) -> Function:
    """As `find`, for a check that is also given these keyword arguments."""
    found = _attribute(name, folder)
    wanted = f'"{name}" should be a function that takes ({", ".join(("case", "reply", *keywords))})'
    if not callable(found):
        raise EvalError(wanted)
    if why := _mismatch(found, ("case", "reply"), [*keywords, *([EXPECTED_ROWS] if wants_rows(found) else [])]):
        raise EvalError(f"{wanted}: {why}")
    return found


def wants_rows(function: Function) -> bool:
    try:
        return EXPECTED_ROWS in inspect.signature(function).parameters
    except ValueError:
        return False


def _attribute(name: str, folder: Path) -> object:
    module_name, _, attribute = name.strip().partition(":")
    if not module_name or not attribute:
        raise EvalError(f'"{name}" is not module:attribute, such as checks:has_total')
    try:
        module = _import(module_name.removesuffix(".py").replace("/", "."), folder.resolve())
    except (Exception, SystemExit) as error:
        raise EvalError(f'cannot import "{module_name}" from {folder.resolve()}: {describe(error)}') from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise EvalError(f'"{module_name}" has no "{attribute}"{suggest(attribute, vars(module))}') from None


async def run(name: str, function: Function, *arguments: Any) -> Any:
    """`call`, where whatever the function raises becomes a `Fault` that has it as its cause."""
    try:
        return await call(function, *arguments)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise  # ours, and not from a task of the function's own
        raise Fault(f"{name} crashed: {describe(error)}", "crash") from error


async def call(function: Function, *arguments: Any) -> Any:
    """Await an async function, or run a plain one in a thread. The caller sets the deadline."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except StopIteration as error:  # the one error that asyncio cannot carry
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=work, daemon=True).start()  # a function that never returns must not hold up the exit
    result = await asyncio.wrap_future(future)
    return await result if inspect.isawaitable(result) else result


def describe(error: BaseException) -> str:
    """An error in a user's code on one line, with the place where it was raised."""
    text = f"{type(error).__name__}: {clip(str(error), 500)}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError | ModuleNotFoundError) or not frames or frames[-1].filename == __file__:
        return text
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"


def _mismatch(function: Function, parameters: tuple[str, ...], keywords: Collection[str] = ()) -> str | None:
    """Why the function cannot be called with these, if it cannot."""
    try:
        inspect.signature(function).bind(*parameters, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    except ValueError:  # compiled code may have no signature
        pass
    return None


def _import(name: str, folder: Path) -> ModuleType:
    """A process that outlives one run, such as the server, must not serve another folder's module or an old one."""
    with _importing:
        if name in _imported and name in sys.modules and _imported[name] != _version(sys.modules[name], folder):
            package = name.partition(".")[0]
            for stale in [each for each in sys.modules if each.partition(".")[0] == package]:
                del sys.modules[stale]
        if str(folder) in _folders and str(folder) in sys.path:
            sys.path.remove(str(folder))
        sys.path.insert(0, str(folder))  # it stays, since the function may import more when it is called
        _folders.add(str(folder))
        importlib.invalidate_caches()
        before = set(sys.modules)
        try:
            module = importlib.import_module(name)
        finally:
            _loaded.update(sys.modules.keys() - before)
        if Path(getattr(module, "__file__", None) or "").is_relative_to(folder):
            _imported[name] = _version(module, folder)
        return module


@contextmanager
def temporary_imports() -> Iterator[None]:
    """Afterwards, take our folders off `sys.path`, and their modules out of `sys.modules`. Libraries stay loaded."""
    modules, versions = dict(sys.modules), dict(_imported)
    try:
        yield
    finally:
        now = dict(sys.modules)
        packages = {name for name, module in now.items() if module is not modules.get(name) and _is_ours(name, module)}
        for name in now:
            if name.partition(".")[0] in packages:
                del sys.modules[name]
        sys.modules.update({name: module for name, module in modules.items() if name.partition(".")[0] in packages})
        _imported.update(versions)
        for folder in _folders.intersection(sys.path):
            sys.path.remove(folder)
        _folders.clear()
        _loaded.clear()


def _is_ours(name: str, module: object) -> bool:
    """Whether it is a top-level module of one of our folders, which the program did not import for itself."""
    if "." in name or not (spec := getattr(module, "__spec__", None)):
        return False
    homes = {str(Path(place).parent) for place in spec.submodule_search_locations or [spec.origin or ""]}
    if name in _loaded:
        return not homes.isdisjoint(_folders)
    reachable = [str(Path(entry).resolve()) for entry in sys.path]
    return any(reachable.count(home) == 1 for home in homes & _folders)  # only through our entry


def _version(module: ModuleType, folder: Path) -> tuple[Path, int]:
    file = Path(module.__file__ or "")
    return folder, file.stat().st_mtime_ns if file.exists() else 0
