"""Fetches all the rig's jars, so that parallel tests do not each do so: python -m rig.fetch"""

from rig import apicurio, jars

for artifacts in (jars.KAFKA, jars.KAFKA_3, jars.DEBEZIUM, jars.DEBEZIUM_MARIADB):
    jars.fetch(artifacts)
apicurio.fetch_jars()
