"""The history that the model sees. It only grows at its end."""

from dataclasses import replace

from seshat_jupyter.core.messages import Block, CallResult, Image, Message, Text

_IMAGE_REMOVED = "[An image was removed, because the model could not take it.]"


class Conversation:
    def __init__(self) -> None:
        self.messages: list[Message] = []

    def add(self, message: Message) -> None:
        self.messages.append(message)

    def add_result(self, result: CallResult) -> None:
        """Add a result to the message that answers the last reply's calls."""
        earlier = self.messages.pop().blocks if self.messages[-1].role == "user" else ()
        self.add(Message("user", (*earlier, result)))

    def rewind(self, length: int) -> None:
        del self.messages[length:]

    def drop_images(self) -> bool:
        """Remove every image, and say whether there was one."""
        dropped = False
        for index, message in enumerate(self.messages):
            blocks = tuple(map(_without_images, message.blocks))
            if blocks != message.blocks:
                self.messages[index] = Message(message.role, blocks)
                dropped = True
        return dropped


def _without_images(block: Block) -> Block:
    if isinstance(block, Image):
        return Text(_IMAGE_REMOVED)
    if isinstance(block, CallResult) and block.images:
        return replace(block, text=f"{block.text}\n{_IMAGE_REMOVED}", images=())
    return block
