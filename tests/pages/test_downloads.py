from types import SimpleNamespace

from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

from subsetlab.pages.widgets import exports


def test_a_download_outlasts_other_tabs_runs_and_is_then_released(monkeypatch):
    files, timers = MediaFileManager(MemoryMediaFileStorage("/media")), []
    monkeypatch.setattr(
        exports.runtime, "get_instance", lambda: SimpleNamespace(media_file_mgr=files)
    )
    monkeypatch.setattr(exports.Timer, "start", lambda timer: timers.append(timer))
    buttons = []
    monkeypatch.setattr(exports.st, "download_button", lambda *given, **_: buttons.append(given))
    exports.download("Choices", lambda: b"a,b", "choices.csv", "text/csv")
    ((_, make, name, mime),) = buttons
    address = files.execute_deferred(files.add_deferred(make, mime, "button", name))

    def after_two_runs():
        files.remove_orphaned_files()
        files.remove_orphaned_files()
        return files.read_file(address.rpartition("/")[2])

    assert after_two_runs().content == b"a,b"
    timers[0].function()
    assert after_two_runs() is None
