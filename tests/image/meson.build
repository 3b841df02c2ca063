programs += []
