"""What an HTTP request may hold. Ids and times are left to `Requests`, as in Python."""

from typing import Any

import pydantic

from mrt_tf.errors import InputError

MAX_BODY_BYTES = 2**20
MAX_HISTORY = 10_000
MAX_ITEMS = 1_000


class Question(pydantic.BaseModel, strict=True, extra="forbid"):
    """The body of a request."""

    history: list[Any] | None = pydantic.Field(default=None, max_length=MAX_HISTORY)
    user: Any = None
    times: list[Any] | None = pydantic.Field(default=None, max_length=MAX_HISTORY)
    now: Any = None
    k: int = pydantic.Field(default=10, ge=1, le=MAX_ITEMS)
    allow: list[Any] | None = None
    deny: list[Any] | None = None
    exclude_seen: bool | None = None
    category: Any = None
    max_per_category: int | None = pydantic.Field(default=None, ge=1, le=MAX_ITEMS)

    @classmethod
    def read(cls, body: bytes) -> "Question":
        try:
            question = cls.model_validate_json(body)
        except pydantic.ValidationError as error:
            raise InputError(cls._describe(error.errors()[0])) from None
        if question.history is None and question.user is None:
            raise InputError('Give a `history` or a `user`. A newcomer has "history": [].')
        if question.times and not question.history:
            raise InputError("`times` needs one time for each item of `history`.")
        return question

    @classmethod
    def _describe(cls, mistake: Any) -> str:
        if not mistake["loc"]:
            return f'The body must be JSON such as {{"history": ["a", "b"]}}. {mistake["msg"]}.'
        name = f"{mistake['loc'][0]:.60}"
        if mistake["type"] == "extra_forbidden":
            return f"There is no field `{name}`. The fields are: {', '.join(cls.model_fields)}."
        return f"`{name}`: {mistake['msg']}; got {mistake['input']!r:.60}."
