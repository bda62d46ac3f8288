"""The frozen values that every command returns. They import nothing else of ours."""
