"""The labels of NSL-KDD and KDD Cup 99, and the family of each."""

NORMAL = "normal"

_LABELS_BY_FAMILY = {
    NORMAL: "",
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
    # The ARFF files do not say which attack it is.
    "attack": "anomaly",
}
# Some copies of the data are labelled by family, so a family is a label too.
FAMILIES = {
    label: family for family, labels in _LABELS_BY_FAMILY.items() for label in (family, *labels.split())
}
