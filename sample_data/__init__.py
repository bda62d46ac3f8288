"""Example inputs, installed as regreport.sample_data."""
