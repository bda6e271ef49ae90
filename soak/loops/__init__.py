"""Tests on generated vectorizable loops: native execution, interpretation and mutation."""
