"""How Django writes dates and times: see FORMAT_MODULE_PATH."""
