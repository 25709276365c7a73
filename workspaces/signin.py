from allauth.account.adapter import DefaultAccountAdapter
class InvitationOnlyAdapter(DefaultAccountAdapter): pass
