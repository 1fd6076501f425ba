# test_crontab.py compares an import with Debian's cron, whose clock faketime speeds up.
PACKAGES += $(if $(filter test,$(MAKECMDGOALS)),cron faketime)
