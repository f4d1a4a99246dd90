"""The HTTP server: a LibreTranslate-compatible API and a web page. Requires the extra `serve`."""
