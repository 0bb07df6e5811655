"""Writes the files that a test holds in memory."""


def write_folder(folder, files):
    """Makes a folder with the text or the bytes of each file, by name. Returns the folder."""
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder
