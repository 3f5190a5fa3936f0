"""How a class or a level is matched. Importing this loads nothing heavy."""


def name_of(label: object) -> str:
    """As text, in which 2, 2.0 and "2" are one."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)
