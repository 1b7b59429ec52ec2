"""The outputs of one turn in a cell. New content takes the place of a placeholder."""

from seshat_jupyter.views.html import Bundle, note
from seshat_jupyter.views.screen import EMPTY, Screen, new_key


class CellOutputs:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.keys: dict[str, str] = {}
        self.board_keys: dict[str, str] = {}
        self._spare: list[str] = []  # Outputs at the very end that hold only a placeholder.

    def add(self, content: Bundle) -> str:
        reused = bool(self._spare)
        key = self._spare.pop(0) if reused else new_key()
        self.screen.draw(key, content, reused)
        return key

    def place(self, name: str, content: Bundle) -> None:
        """Draw in the output that goes by `name`, adding it the first time."""
        if key := self.keys.get(name):
            self.screen.draw(key, content, True)
        else:
            self.keys[name] = self.add(content)

    def _placeholder(self, text: str) -> None:
        self._spare.insert(0, self.add(note(text)))

    def clear_spare(self) -> None:
        while self._spare:
            self.screen.draw(self._spare.pop(), EMPTY, True)
