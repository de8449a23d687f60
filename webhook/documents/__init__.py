"""YAML and JSON, read as kubectl reads them, so that Admit decides on the object that the cluster would get."""

from webhook.documents.document import Document, Location
from webhook.documents.files import read_bytes, read_stream
from webhook.documents.reader import Chunk, decode, read_documents, read_file, split
from webhook.documents.to_yaml import dump_yaml
from webhook.documents.walk import SUFFIXES, find_files

__all__ = [
    "SUFFIXES",
    "Chunk",
    "Document",
    "Location",
    "decode",
    "dump_yaml",
    "find_files",
    "read_bytes",
    "read_documents",
    "read_file",
    "read_stream",
    "split",
]
