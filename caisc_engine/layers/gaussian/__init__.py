"""The likelihood that the layers of continuous values share."""
