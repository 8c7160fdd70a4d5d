from pydantic import BaseModel, ConfigDict


class Answer(BaseModel):
    """Something that the server sent. Fields that only a newer server knows are kept."""

    model_config = ConfigDict(extra="allow", defer_build=True, protected_namespaces=())
