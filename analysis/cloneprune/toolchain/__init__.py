"""Builds the plugin for the compiler in use."""
