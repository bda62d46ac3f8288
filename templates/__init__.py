"""Page templates, installed as regreport.templates."""
