"""Export of draft translations of an ELAN file, as new tiers or as subtitles."""
