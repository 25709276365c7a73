"""As `foundation.display.moment` writes them."""

DATE_FORMAT = "j M Y"
DATETIME_FORMAT = "j M Y, H:i T"
