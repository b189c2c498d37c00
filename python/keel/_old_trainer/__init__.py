"""`keel-paddle train`: Paddle's older trainer, translated onto keel.fluid."""
